"""Landing files and harvesting portals."""
