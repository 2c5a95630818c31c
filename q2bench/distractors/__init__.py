"""What a background is made of. Each file is one kind of distractor, which a suite names as the file is named."""
