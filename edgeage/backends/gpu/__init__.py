"""A thin layer over the CUDA driver, with one implementation per Python binding."""
