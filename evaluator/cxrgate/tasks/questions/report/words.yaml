names:
  yes_no: Yes or no
  single: One right option
  multiple: Several right options
  exact: Short answer
  open: Open, rated by a judge
