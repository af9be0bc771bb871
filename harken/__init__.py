"""Find the posts and authors that need a person's attention."""
