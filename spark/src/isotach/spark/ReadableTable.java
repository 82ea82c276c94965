package isotach.spark;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.util.EnumSet;
import java.util.Set;
import org.apache.spark.sql.connector.catalog.SupportsRead;
import org.apache.spark.sql.connector.catalog.TableCapability;
import org.apache.spark.sql.connector.read.ScanBuilder;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.util.CaseInsensitiveStringMap;

/** The table of a request or of a dataset, at one snapshot. */
final class ReadableTable implements SupportsRead {
  final Gateways gateways;
  /** What only the gateway understands: the request, or the name and the snapshot. */
  final JsonNode origin;
  private final JsonNode described;
  private final StructType schema;

  ReadableTable(Gateways gateways, JsonNode described) {
    this.gateways = gateways;
    this.described = described;
    origin = described.get("origin");
    schema = Json.schemaOf(described);
  }

  /** Returns the gateway's answer to an offer of work on this table. */
  JsonNode plan(ObjectNode offer) {
    ObjectNode command = offer.deepCopy();
    command.set("origin", origin);
    command.set("partitions", described.get("partitions"));
    return gateways.ask("plan", command);
  }

  @Override
  public String name() {
    return (origin.has("dataset") ? origin.get("dataset").asText() + "." : "") + described.get("name").asText();
  }

  @Override
  @SuppressWarnings("deprecation") // it is the one that Spark 3.5 demands
  public StructType schema() {
    return schema;
  }

  @Override
  public Set<TableCapability> capabilities() {
    return EnumSet.of(TableCapability.BATCH_READ);
  }

  @Override
  public ScanBuilder newScanBuilder(CaseInsensitiveStringMap options) {
    return new OfferBuilder(this);
  }
}
