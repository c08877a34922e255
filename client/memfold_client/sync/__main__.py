import sys

from memfold_client.sync.command import main

sys.exit(main())
