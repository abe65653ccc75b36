"""The strategies that search for a proof or a refutation. `order` lists them as they are tried."""
