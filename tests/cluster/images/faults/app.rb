# Does one ordinary thing, which the pod's spec makes fail.
%w[etc logger pstore tempfile].each { |name| require name }

case ARGV[0]
when "read-only" then Tempfile.create
when "foreign-uid" then Logger.new("/home/git/app.log")
when "no-passwd" then Etc.getpwuid(Process.uid)
when "closed-volume" then PStore.new("/data/app.pstore").transaction { |store| store[:a] = 1 }
when "open-key"
  mode = File.stat("/keys/.netrc").mode & 0o777
  raise "Permission bits for '/keys/.netrc' should be 0600, but are #{mode.to_s(8)}" if mode != 0o600
end
