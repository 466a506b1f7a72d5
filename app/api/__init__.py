"""HTTP: routes, schemas, access and errors."""
