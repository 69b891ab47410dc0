from wayside.cli import main

main()
