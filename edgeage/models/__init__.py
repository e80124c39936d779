"""Model folders: their manifests, and the ones that are bundled."""
