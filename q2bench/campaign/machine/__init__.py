"""What this machine has, what it has been shown to do, and how a campaign shares it out."""
