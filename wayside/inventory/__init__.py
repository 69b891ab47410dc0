"""The stored register, its queries, imports and exports."""
