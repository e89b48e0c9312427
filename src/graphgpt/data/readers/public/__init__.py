"""Public datasets in their publishers' layouts: OGB, TU and Planetoid."""
