"""Attribution for every cell of a grid, with one linear model whose inputs the cells share."""
