"""Reading and writing files safely, for every package."""
