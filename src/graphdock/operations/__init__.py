"""What a caller may do. Every operation authorizes, then acts."""
