"""Attribution for every cell of a grid, with flow analogues that neighbouring cells share."""
