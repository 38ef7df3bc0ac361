# Does one ordinary thing, which the pod's spec makes fail.
use v5.36;
use autodie;
use File::Path 'make_path';
use File::Temp 'tempfile';
use Net::Netrc;
use User::pwent;

my %faults = (
    "read-only"     => sub { tempfile() },
    "foreign-uid"   => sub { open my $log, ">>", "/home/git/app.log" },
    "no-passwd"     => sub { getpwuid($<)->name },
    "closed-volume" => sub { make_path "/data/queue/new" },
    "open-key"      => sub { $ENV{HOME} = "/keys"; Net::Netrc->lookup("db")->login },
);
$faults{ $ARGV[0] }->();
