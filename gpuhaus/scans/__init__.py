"""What a search in any pose knows of each picture: its ink, its local points and its outline."""
