package isotach.spark;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.util.Arrays;
import org.apache.spark.sql.connector.distributions.Distribution;
import org.apache.spark.sql.connector.distributions.Distributions;
import org.apache.spark.sql.connector.expressions.Expression;
import org.apache.spark.sql.connector.expressions.SortDirection;
import org.apache.spark.sql.connector.expressions.SortOrder;
import org.apache.spark.sql.connector.write.BatchWrite;
import org.apache.spark.sql.connector.write.DataWriterFactory;
import org.apache.spark.sql.connector.write.PhysicalWriteInfo;
import org.apache.spark.sql.connector.write.RequiresDistributionAndOrdering;
import org.apache.spark.sql.connector.write.WriterCommitMessage;
import org.apache.spark.sql.types.StructType;

/** Writes a DataFrame as one commit. Spark brings the rows of each field together, and each task sends a piece. */
final class Commit implements RequiresDistributionAndOrdering, BatchWrite {
  private final Gateways gateways;
  private final ObjectNode command;
  private final StructType schema;
  /** The columns that tell fields apart. A DataFrame of static fields may have none. */
  private final String[] keys;
  private final String[] variables;

  Commit(Gateways gateways, ObjectNode command, StructType schema) {
    this.gateways = gateways;
    this.command = command;
    this.schema = schema;
    JsonNode roles = gateways.ask("prepare", command);
    keys = Json.texts(roles.get("keys"));
    variables = Json.texts(roles.get("variables"));
  }

  @Override
  public Distribution requiredDistribution() {
    String[] by = keys.length == 0 ? new String[] {"lat"} : keys;
    return Distributions.clustered(Arrays.stream(by).map(Expressions::column).toArray(Expression[]::new));
  }

  /** 0 leaves the number to Spark. */
  @Override
  public int requiredNumPartitions() {
    return keys.length == 0 ? 1 : 0;
  }

  @Override
  public SortOrder[] requiredOrdering() {
    return Arrays.stream(keys)
        .map(key -> org.apache.spark.sql.connector.expressions.Expressions.sort(Expressions.column(key), SortDirection.ASCENDING))
        .toArray(SortOrder[]::new);
  }

  @Override
  public BatchWrite toBatch() {
    return this;
  }

  @Override
  public DataWriterFactory createBatchWriterFactory(PhysicalWriteInfo info) {
    command.set("write", gateways.ask("begin", command));
    return new PieceWriter.Factory(gateways, command.deepCopy(), schema, keys, variables);
  }

  @Override
  public void commit(WriterCommitMessage[] messages) {
    ObjectNode ending = command.deepCopy();
    ArrayNode reports = ending.putArray("reports");
    Arrays.stream(messages).forEach(message -> reports.add(((PieceWriter.Report) message).answer));
    gateways.ask("commit", ending);
  }

  @Override
  public void abort(WriterCommitMessage[] messages) {
    gateways.ask("abort", command);
  }
}
