"""Facts about each GPU: sizes, element types, lane maps, bank rules and occupancy."""
