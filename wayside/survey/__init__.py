"""Reading a drive: poses, images, boxes and clouds."""
