"""HTTPS: a throwaway authority, and the layer between a socket and its HTTP connection. Loaded only when used."""
