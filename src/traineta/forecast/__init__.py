"""Work left times pace gives the finish."""
