collect_ignore = ["companions"]  # `make test-versions` installs what these need, and names them
