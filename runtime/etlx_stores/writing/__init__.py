"""How a managed model's `write` operation is performed, in the steps that all stores share."""
