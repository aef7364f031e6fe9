"""The models and tasks that come with deltarule. They are written in the same language as a user's own."""
