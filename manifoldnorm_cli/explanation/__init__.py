"""`mnorm explain`: from runs to maps, tables and figures."""
