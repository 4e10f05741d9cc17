"""How rare an extreme was, and how warming changed it, from yearly maxima and the global mean."""
