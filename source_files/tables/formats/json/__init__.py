"""JSON, JSON Lines, GeoJSON and Esri JSON."""
