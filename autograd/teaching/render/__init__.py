"""What every teaching feature uses to show its work: colours, SVG, pages, pictures and players."""
