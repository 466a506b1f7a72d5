"""The blend: a small network weighs the backbone, the memory and the series' own record."""
