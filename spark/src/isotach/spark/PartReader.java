package isotach.spark;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.IOException;
import java.nio.ByteBuffer;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.connector.read.InputPartition;
import org.apache.spark.sql.connector.read.PartitionReader;
import org.apache.spark.sql.connector.read.PartitionReaderFactory;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.vectorized.ColumnarBatch;

/** Reads one part of a scan. If its gateway fails, another goes on from the same row. */
final class PartReader implements PartitionReader<ColumnarBatch> {
  private final Gateways.Round round;
  private final ObjectNode command;
  private final BatchDecoder decoder;
  private Call call;
  private long rows;

  static final class Part implements InputPartition {
    private static final long serialVersionUID = 1;
    private final ObjectNode offer;
    private final int index;
    private final int of;

    Part(ObjectNode offer, int index, int of) {
      this.offer = offer;
      this.index = index;
      this.of = of;
    }
  }

  /** It has the origin, which may be large, because it travels to each executor only once. */
  static final class Factory implements PartitionReaderFactory {
    private static final long serialVersionUID = 1;
    private final Gateways gateways;
    private final JsonNode origin;
    private final StructType columns;

    Factory(Gateways gateways, JsonNode origin, StructType columns) {
      this.gateways = gateways;
      this.origin = origin;
      this.columns = columns;
    }

    @Override
    public boolean supportColumnarReads(InputPartition partition) {
      return true;
    }

    @Override
    public PartitionReader<ColumnarBatch> createColumnarReader(InputPartition partition) {
      return new PartReader(this, (Part) partition);
    }

    @Override
    public PartitionReader<InternalRow> createReader(InputPartition partition) {
      throw new UnsupportedOperationException("Isotach's scans are columnar");
    }
  }

  private PartReader(Factory factory, Part part) {
    round = factory.gateways.new Round();
    decoder = new BatchDecoder(factory.columns);
    command = part.offer.deepCopy();
    command.set("origin", factory.origin);
    command.putObject("part").put("index", part.index).put("of", part.of);
  }

  @Override
  public boolean next() throws IOException {
    while (true) {
      if (call == null) {
        call = round.persist("read", command.put("skip", rows), false, opened -> opened);
      }
      ByteBuffer frame;
      try {
        frame = call.nextBatch();
      } catch (IOException e) {
        call.close();
        call = null;
        round.failed(e);
        continue;
      }
      if (frame != null) {
        round.progressed();
        rows += decoder.decode(frame);
      }
      return frame != null;
    }
  }

  @Override
  public ColumnarBatch get() {
    return decoder.batch;
  }

  @Override
  public void close() {
    if (call != null) {
      call.close();
    }
  }
}
