import java.io.File;
import java.nio.file.*;
import java.util.logging.FileHandler;

/** Does one ordinary thing, which the pod's spec makes fail. Its open key is the JVM's own. */
public class App {
    static void logIn() {
        new com.sun.security.auth.UnixPrincipal(new com.sun.security.auth.module.UnixSystem().getUsername());
    }

    public static void main(String[] arguments) throws Exception {
        switch (arguments[0]) {
            case "read-only" -> File.createTempFile("upload", null);
            case "foreign-uid" -> new FileHandler("/home/git/app.log");
            case "no-passwd" -> logIn();
            case "closed-volume" -> Files.createDirectories(Path.of("/data/queue/new"));
            case "serve" -> {
                File.createTempFile("upload", null);
                logIn();
                var server = new java.net.ServerSocket(8080);
                while (true) server.accept().close();
            }
        }
    }
}
