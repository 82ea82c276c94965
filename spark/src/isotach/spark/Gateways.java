package isotach.spark;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.io.Serializable;
import java.io.UncheckedIOException;
import java.net.HttpURLConnection;
import java.net.Proxy;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.security.GeneralSecurityException;
import java.security.KeyStore;
import java.security.cert.Certificate;
import java.security.cert.CertificateFactory;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import javax.net.ssl.HttpsURLConnection;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLSocketFactory;
import javax.net.ssl.TrustManagerFactory;
import org.apache.spark.TaskContext;

/** The gateways of one store. Tasks take them in turn, and pass over those that fail. */
final class Gateways implements Serializable {
  private static final long serialVersionUID = 1;
  private static final Pattern ADDRESS = Pattern.compile("(?:grpc(\\+tls|\\+tcp)?://)?((?:[\\w.-]+|\\[[\\p{XDigit}:.]+]):\\d{1,5})/?");
  /** A gateway that works sends something every two seconds. */
  private static final int SILENCE_SECONDS = 30;
  /** How long to go on when no gateway is available, which covers a restart. */
  private static final int PATIENCE_SECONDS = 10;

  private final ArrayList<String> roots = new ArrayList<>();
  private final String token;
  private final String authorities;
  private final int timeoutSeconds;
  private volatile boolean hasAnswered;
  private transient SSLSocketFactory sockets;

  /** Takes its own options out of a map. */
  Gateways(Map<String, String> options) {
    authorities = options.remove("tls_root_certs");
    String given = options.remove("token");
    given = given == null ? System.getenv("ISOTACH_TOKEN") : given;
    token = given == null ? "" : given.trim();
    if (!token.matches("[!-~]*")) {
      throw Refusal.invalid("token", "it has a space or another character that no token has");
    }
    String timeout = options.remove("timeout");
    if (timeout != null && !timeout.trim().matches("[1-9]\\d{0,5}")) {
      throw Refusal.invalid("timeout", "\"" + timeout + "\" is not a whole number of seconds from 1 to 999999");
    }
    timeoutSeconds = timeout == null ? Integer.MAX_VALUE : Integer.parseInt(timeout.trim());
    String urls = options.remove("url");
    // A list may also come as JSON, or as Python prints it.
    for (String url : (urls == null ? "127.0.0.1:8815" : urls).replaceAll("^\\s*[\\[(]\\s*['\"]|['\"][\\s,]*[\\])]\\s*$|['\"]", "").split(",", -1)) {
      roots.add(rootOf(url.trim()));
    }
  }

  private String rootOf(String url) {
    Matcher parts = ADDRESS.matcher(url);
    if (url.contains("@")) {
      throw Refusal.invalid("url", "a gateway's address holds no user or password: give the token by itself");
    } else if (!parts.matches()) {
      throw Refusal.invalid("url", "\"" + url + "\" is not the address of a gateway: write it like grpc://127.0.0.1:8815");
    }
    boolean isEncrypted = "+tls".equals(parts.group(1));
    if (authorities != null && !isEncrypted) {
      throw Refusal.invalid("url", "an authority to trust is given, but " + url + " is not encrypted: write grpc+tls://" + parts.group(2));
    }
    return (isEncrypted ? "https://" : "http://") + parts.group(2);
  }

  /** Makes a call that can be repeated, and returns its result. */
  JsonNode ask(String name, JsonNode command) {
    try {
      return new Round().ask(name, command);
    } catch (IOException e) {
      throw new UncheckedIOException(e.getMessage(), e);
    }
  }

  /** What to do with a call that has been sent. */
  interface Step<T> {
    T take(Call call) throws IOException;
  }

  /** One caller's way through the gateways. A task starts at its own, and its retry at the next. */
  final class Round {
    private int turn;
    private final List<String> failures = new ArrayList<>();
    private long failingSince;

    Round() {
      TaskContext task = TaskContext.get();
      turn = task == null ? 0 : task.partitionId() + task.attemptNumber();
    }

    JsonNode ask(String name, JsonNode command) throws IOException {
      return persist(name, command, false, call -> {
        try (Call open = call) {
          return open.result();
        }
      });
    }

    <T> T persist(String name, JsonNode command, boolean isUpload, Step<T> step) throws IOException {
      while (true) {
        try {
          T result = step.take(new Call(connect(root() + "/spark/1/" + name), command, isUpload, timeoutSeconds));
          hasAnswered = true;
          return result;
        } catch (IOException e) {
          failed(e);
        }
      }
    }

    private String root() {
      return roots.get(turn % roots.size());
    }

    /** Notes that a gateway has sent something new. */
    void progressed() {
      failures.clear();
    }

    /** Moves on to the next gateway, or gives up. */
    void failed(IOException cause) throws IOException {
      Call.stopIfInterrupted();
      failingSince = failures.isEmpty() ? System.nanoTime() : failingSince;
      failures.add(root().replaceFirst(".*//", "") + ": " + cause);
      turn++;
      if (failures.size() % roots.size() != 0) {
        return;
      }
      if (!hasAnswered || System.nanoTime() - failingSince > TimeUnit.SECONDS.toNanos(Math.min(PATIENCE_SECONDS, timeoutSeconds))) {
        throw new IOException("no gateway answers: " + String.join("; ", failures.subList(failures.size() - roots.size(), failures.size())), cause);
      }
      try {
        Thread.sleep(250);
      } catch (InterruptedException e) {
        Thread.currentThread().interrupt();
        throw new InterruptedIOException();
      }
    }
  }

  private HttpURLConnection connect(String url) throws IOException {
    // A proxy for the web would not pass the Flight port.
    HttpURLConnection connection = (HttpURLConnection) URI.create(url).toURL().openConnection(Proxy.NO_PROXY);
    if (authorities != null) {
      ((HttpsURLConnection) connection).setSSLSocketFactory(sockets());
    }
    if (!token.isEmpty()) {
      connection.setRequestProperty("Authorization", "Bearer " + token);
    }
    int millis = 1000 * Math.min(SILENCE_SECONDS, timeoutSeconds);
    connection.setConnectTimeout(millis);
    connection.setReadTimeout(millis);
    return connection;
  }

  private synchronized SSLSocketFactory sockets() throws IOException {
    if (sockets != null) {
      return sockets;
    }
    try {
      KeyStore trusted = KeyStore.getInstance(KeyStore.getDefaultType());
      trusted.load(null, null);
      byte[] text = authorities.getBytes(StandardCharsets.UTF_8);
      for (Certificate authority : CertificateFactory.getInstance("X.509").generateCertificates(new ByteArrayInputStream(text))) {
        trusted.setCertificateEntry("authority " + trusted.size(), authority);
      }
      TrustManagerFactory managers = TrustManagerFactory.getInstance(TrustManagerFactory.getDefaultAlgorithm());
      managers.init(trusted);
      SSLContext context = SSLContext.getInstance("TLS");
      context.init(null, managers.getTrustManagers(), null);
      sockets = context.getSocketFactory();
      return sockets;
    } catch (GeneralSecurityException e) {
      throw Refusal.invalid("tls_root_certs", "this is not the text of certificates in PEM: " + e.getMessage());
    }
  }
}
