"""A three-way merge on syntax trees."""
