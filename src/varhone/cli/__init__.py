"""The command line: arguments in, one API call, one error handler."""
