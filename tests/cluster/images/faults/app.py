"""Does one ordinary thing, which the pod's spec makes fail."""
import getpass, logging.handlers, netrc, os, sqlite3, sys, tempfile

match sys.argv[1]:
    case "read-only":
        tempfile.mkstemp()
    case "foreign-uid":
        logging.handlers.RotatingFileHandler("/home/git/app.log")
    case "no-passwd":
        getpass.getuser()
    case "closed-volume":
        sqlite3.connect("/data/app.db").execute("create table t (a)")
    case "open-key":
        os.environ["HOME"] = "/keys"
        netrc.netrc()
