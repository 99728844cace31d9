"""Particular sites: forced, explained, germline, or recurrent in normals."""
