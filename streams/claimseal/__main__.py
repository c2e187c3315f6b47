from claimseal.cli import main

main()
