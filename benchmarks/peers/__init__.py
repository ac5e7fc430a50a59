"""Times edgenir beside other libraries, each in an environment and a process of its own."""
