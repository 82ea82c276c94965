package isotach.spark;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.util.Arrays;
import java.util.OptionalLong;
import java.util.stream.IntStream;
import org.apache.spark.sql.connector.expressions.NamedReference;
import org.apache.spark.sql.connector.expressions.filter.Predicate;
import org.apache.spark.sql.connector.read.Batch;
import org.apache.spark.sql.connector.read.InputPartition;
import org.apache.spark.sql.connector.read.PartitionReaderFactory;
import org.apache.spark.sql.connector.read.Statistics;
import org.apache.spark.sql.connector.read.SupportsReportStatistics;
import org.apache.spark.sql.connector.read.SupportsRuntimeV2Filtering;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructType;

/** An offer that the gateway has answered. */
final class TableScan implements Batch, SupportsReportStatistics, SupportsRuntimeV2Filtering {
  private final ReadableTable table;
  private final ObjectNode offer;
  private final JsonNode answer;
  private final StructType columns;
  private final String description;
  /** The offer with the filters of a join. It serves one planning only, since other parts of a query may share this scan. */
  private final ThreadLocal<ObjectNode> narrowed = new ThreadLocal<>();

  TableScan(ReadableTable table, ObjectNode offer, JsonNode answer, StructType columns, String description) {
    this.table = table;
    this.offer = offer;
    this.answer = answer;
    this.columns = columns;
    this.description = description;
  }

  @Override
  public StructType readSchema() {
    return columns;
  }

  @Override
  public String description() {
    return description;
  }

  @Override
  public Batch toBatch() {
    return this;
  }

  @Override
  public ColumnarSupportMode columnarSupportMode() {
    return ColumnarSupportMode.SUPPORTED;
  }

  @Override
  public Statistics estimateStatistics() {
    long rows = answer.get("rows").asLong();
    return new Statistics() {
      @Override
      public OptionalLong sizeInBytes() {
        return OptionalLong.of(rows * (Long.BYTES + columns.defaultSize())); // as Spark sizes its own rows
      }

      @Override
      public OptionalLong numRows() {
        return OptionalLong.of(rows);
      }
    };
  }

  /** These are the coordinates that are numbers or times. A filter would come before an aggregate or a limit. */
  @Override
  public NamedReference[] filterAttributes() {
    return Arrays.stream(columns.fields())
        .filter(field -> !offer.has("aggregation") && !offer.has("limit"))
        .filter(field -> !field.dataType().equals(DataTypes.FloatType) && !field.dataType().equals(DataTypes.StringType))
        .map(field -> Expressions.column(field.name()))
        .toArray(NamedReference[]::new);
  }

  @Override
  public void filter(Predicate[] predicates) {
    if (narrowed.get() == null) {
      narrowed.set(offer.deepCopy());
    }
    narrowed.get().withArray("filters").addAll(Expressions.list(predicates));
  }

  @Override
  public InputPartition[] planInputPartitions() {
    ObjectNode own = narrowed.get() == null ? offer : narrowed.get();
    narrowed.remove();
    int count = (own == offer ? answer : table.plan(own)).get("partitions").asInt();
    return IntStream.range(0, count).mapToObj(index -> new PartReader.Part(own, index, count)).toArray(InputPartition[]::new);
  }

  @Override
  public PartitionReaderFactory createReaderFactory() {
    return new PartReader.Factory(table.gateways, table.origin, columns);
  }

  /** Spark reuses the shuffle or the broadcast of an equal scan. */
  @Override
  public boolean equals(Object other) {
    if (!(other instanceof TableScan)) {
      return false;
    }
    TableScan scan = (TableScan) other;
    return table.gateways == scan.table.gateways && table.origin.equals(scan.table.origin) && offer.equals(scan.offer);
  }

  @Override
  public int hashCode() {
    return offer.hashCode();
  }
}
