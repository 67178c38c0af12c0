"""How little evidence is too little."""

TOO_FEW = 10
