"""Tables of counts and of visits, for the command line and the page alike."""
