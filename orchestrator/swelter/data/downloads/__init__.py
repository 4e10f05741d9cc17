"""Downloading into the cache, for any provider.

A provider that serves subsets is a `route.Route`: `cache.Cache` works out what is missing, and
keeps what the route delivers. One that serves whole files is a `whole.WholeFile`. The mixins in
`source` join either to a source plugin.
"""
