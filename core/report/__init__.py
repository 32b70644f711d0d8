"""Result sets side by side: tables, figures and a self-contained report."""
