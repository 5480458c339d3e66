"""Where price files come from: publishers, their URLs, and the sites that list them."""
