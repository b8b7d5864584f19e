"""Facts about MCP, shared by the server and the reference host. Imports nothing of ours."""
