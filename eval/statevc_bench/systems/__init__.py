"""What is compared: anchors, finished audio and users' own methods."""
