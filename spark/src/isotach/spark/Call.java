package isotach.spark;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.Closeable;
import java.io.DataInputStream;
import java.io.EOFException;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.io.OutputStream;
import java.net.HttpURLConnection;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.concurrent.TimeUnit;
import org.apache.spark.TaskContext;

/**
 * One POST to a gateway, and the frames of its answer. An IOException means that another gateway may do better, and a
 * Refusal that none will.
 */
final class Call implements Closeable {
  private final HttpURLConnection connection;
  private final OutputStream upload;
  private final long deadline;
  private DataInputStream answer;
  private byte[] frame = new byte[0];
  private JsonNode result;

  Call(HttpURLConnection connection, JsonNode command, boolean isUpload, int timeoutSeconds) throws IOException {
    this.connection = connection;
    deadline = System.nanoTime() + TimeUnit.SECONDS.toNanos(timeoutSeconds);
    byte[] text = Json.MAPPER.writeValueAsBytes(command);
    connection.setDoOutput(true);
    connection.setRequestProperty("Content-Type", "application/octet-stream");
    if (isUpload) {
      connection.setChunkedStreamingMode(256 << 10);
    } else {
      connection.setFixedLengthStreamingMode(Integer.BYTES + text.length);
    }
    upload = connection.getOutputStream();
    send(allocate(Integer.BYTES + text.length).putInt(text.length).put(text));
  }

  static ByteBuffer allocate(int bytes) {
    return ByteBuffer.allocate(bytes).order(ByteOrder.LITTLE_ENDIAN);
  }

  /** Sends what has been put into a buffer, and empties it. */
  void send(ByteBuffer filled) throws IOException {
    upload.write(filled.array(), 0, filled.position());
    filled.clear();
  }

  /** Returns the next batch, which holds until the next call, or null once the whole answer has come. */
  ByteBuffer nextBatch() throws IOException {
    if (answer == null) {
      upload.close();
      if (connection.getResponseCode() != HttpURLConnection.HTTP_OK) {
        throw new IOException("this is not the Flight port of a gateway of the connector's release: HTTP " + connection.getResponseCode());
      }
      answer = new DataInputStream(connection.getInputStream());
    }
    while (result == null) {
      stopIfInterrupted();
      if (System.nanoTime() - deadline > 0) {
        throw new Refusal("canceled", "timeout: the gateway's answer has taken longer than that");
      }
      int kind;
      int length;
      try {
        kind = answer.readByte();
        length = Integer.reverseBytes(answer.readInt());
        frame = length > frame.length ? new byte[length + length / 8] : frame;
        answer.readFully(frame, 0, length);
      } catch (EOFException e) {
        throw new IOException("the answer broke off", e);
      }
      if (kind == 'B') {
        return ByteBuffer.wrap(frame, 0, length).order(ByteOrder.LITTLE_ENDIAN);
      } else if (kind == 'R') {
        result = Json.MAPPER.readTree(frame, 0, length);
      } else if (kind == 'E') {
        fail(Json.MAPPER.readTree(frame, 0, length));
      }
    }
    return null;
  }

  private static void fail(JsonNode failure) throws IOException {
    String kind = failure.get("kind").asText();
    String message = failure.get("error").asText();
    if (kind.equals("unavailable") || kind.equals("canceled")) {
      throw new IOException(message);
    }
    throw new Refusal(kind, message);
  }

  /** Waits for the end of an answer that has no batches. */
  JsonNode result() throws IOException {
    nextBatch();
    return result;
  }

  /** A socket does not notice that its task has been killed. */
  static void stopIfInterrupted() throws InterruptedIOException {
    TaskContext task = TaskContext.get();
    if (Thread.currentThread().isInterrupted() || task != null && task.isInterrupted()) {
      throw new InterruptedIOException("the task has been stopped");
    }
  }

  @Override
  public void close() {
    connection.disconnect();
  }
}
