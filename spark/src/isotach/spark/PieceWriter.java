package isotach.spark;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.function.ToDoubleFunction;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.connector.write.DataWriter;
import org.apache.spark.sql.connector.write.DataWriterFactory;
import org.apache.spark.sql.connector.write.WriterCommitMessage;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DecimalType;
import org.apache.spark.sql.types.StructType;

/**
 * Streams a task's rows to a gateway, in blocks that share a key. The piece counts only once its end has been sent,
 * which Spark lets one attempt do, and it then takes the place of any other of its name.
 */
final class PieceWriter implements DataWriter<InternalRow> {
  private static final int BLOCK_VALUES = 32 << 10;

  private final Call call;
  private final Column[] keys;
  private final Column[] place;
  private final Column[] variables;
  private final double[] key;
  private final ByteBuffer head;
  private final ByteBuffer lats;
  private final ByteBuffer lons;
  private final ByteBuffer values;

  /** Reads a number as Spark holds it: a time in microseconds, a date in days, and NaN for null. */
  private interface Column extends ToDoubleFunction<InternalRow> {}

  static final class Report implements WriterCommitMessage {
    private static final long serialVersionUID = 1;
    final JsonNode answer;

    Report(JsonNode answer) {
      this.answer = answer;
    }
  }

  static final class Factory implements DataWriterFactory {
    private static final long serialVersionUID = 1;
    private final Gateways gateways;
    private final ObjectNode command;
    private final StructType schema;
    private final String[] keys;
    private final String[] variables;

    Factory(Gateways gateways, ObjectNode command, StructType schema, String[] keys, String[] variables) {
      this.gateways = gateways;
      this.command = command;
      this.schema = schema;
      this.keys = keys;
      this.variables = variables;
    }

    @Override
    public DataWriter<InternalRow> createWriter(int partition, long task) {
      try {
        // Rows can be sent only once, and a dead gateway behind a proxy still takes a connection.
        Gateways.Round round = gateways.new Round();
        round.ask("prepare", command);
        return round.persist("piece", command.deepCopy().put("piece", "task-" + partition), true, call -> new PieceWriter(this, call));
      } catch (IOException e) {
        throw new UncheckedIOException(e.getMessage(), e);
      }
    }

    private Column[] columns(String... names) {
      return Arrays.stream(names).map(name -> {
        int i = schema.fieldIndex(name);
        Column present = reader(i, schema.fields()[i].dataType());
        return (Column) row -> row.isNullAt(i) ? Double.NaN : present.applyAsDouble(row);
      }).toArray(Column[]::new);
    }
  }

  private static Column reader(int i, DataType type) {
    if (type instanceof DecimalType) {
      return row -> row.getDecimal(i, ((DecimalType) type).precision(), ((DecimalType) type).scale()).toDouble();
    }
    switch (type.typeName()) {
      case "double":
        return row -> row.getDouble(i);
      case "float":
        return row -> row.getFloat(i);
      case "byte":
        return row -> row.getByte(i);
      case "short":
        return row -> row.getShort(i);
      case "integer":
      case "date":
        return row -> row.getInt(i);
      default:
        return row -> row.getLong(i);
    }
  }

  private PieceWriter(Factory factory, Call call) {
    this.call = call;
    keys = factory.columns(factory.keys);
    place = factory.columns("lat", "lon");
    variables = factory.columns(factory.variables);
    key = new double[keys.length];
    int rows = 1 + BLOCK_VALUES / variables.length;
    head = Call.allocate(Integer.BYTES + Double.BYTES * keys.length);
    lats = Call.allocate(Double.BYTES * rows);
    lons = Call.allocate(Double.BYTES * rows);
    values = Call.allocate(Float.BYTES * rows * variables.length);
  }

  @Override
  public void write(InternalRow row) throws IOException {
    for (int i = 0; i < keys.length; i++) {
      double value = keys[i].applyAsDouble(row);
      if (Double.compare(value, key[i]) != 0) {
        flush();
        key[i] = value;
      }
    }
    lats.putDouble(place[0].applyAsDouble(row));
    lons.putDouble(place[1].applyAsDouble(row));
    for (Column variable : variables) {
      values.putFloat((float) variable.applyAsDouble(row));
    }
    if (!lats.hasRemaining()) {
      flush();
    }
  }

  private void flush() throws IOException {
    if (lats.position() > 0) {
      head.putInt(lats.position() / Double.BYTES);
      Arrays.stream(key).forEach(head::putDouble);
      for (ByteBuffer part : new ByteBuffer[] {head, lats, lons, values}) {
        call.send(part);
      }
    }
  }

  @Override
  public WriterCommitMessage commit() throws IOException {
    flush();
    call.send(head.putInt(0));
    return new Report(call.result());
  }

  /** Hanging up is enough. */
  @Override
  public void abort() {}

  @Override
  public void close() {
    call.close();
  }
}
