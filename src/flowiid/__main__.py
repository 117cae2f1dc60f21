from flowiid.cli.main import main

main()
