from voxelsight.cli.main import main

main()
