"""Getting a file over HTTP. Start at `downloader.Downloader`."""
