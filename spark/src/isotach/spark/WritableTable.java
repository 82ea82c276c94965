package isotach.spark;

import com.fasterxml.jackson.databind.node.ObjectNode;
import java.util.EnumSet;
import java.util.Map;
import java.util.Set;
import org.apache.spark.sql.connector.catalog.SupportsWrite;
import org.apache.spark.sql.connector.catalog.TableCapability;
import org.apache.spark.sql.connector.write.LogicalWriteInfo;
import org.apache.spark.sql.connector.write.SupportsTruncate;
import org.apache.spark.sql.connector.write.Write;
import org.apache.spark.sql.connector.write.WriteBuilder;
import org.apache.spark.sql.types.StructType;

/** A dataset to which a DataFrame is saved. */
final class WritableTable implements SupportsWrite {
  private final Gateways gateways;
  private final Map<String, String> options;
  private final StructType schema;

  WritableTable(Gateways gateways, Map<String, String> options, StructType schema) {
    this.gateways = gateways;
    this.options = options;
    this.schema = schema;
  }

  @Override
  public String name() {
    return options.getOrDefault("dataset", options.getOrDefault("path", "isotach"));
  }

  @Override
  @SuppressWarnings("deprecation") // it is the one that Spark 3.5 demands
  public StructType schema() {
    return schema;
  }

  @Override
  public Set<TableCapability> capabilities() {
    return EnumSet.of(TableCapability.BATCH_WRITE, TableCapability.TRUNCATE, TableCapability.ACCEPT_ANY_SCHEMA);
  }

  @Override
  public WriteBuilder newWriteBuilder(LogicalWriteInfo info) {
    ObjectNode command = Json.object();
    command.set("options", Json.MAPPER.valueToTree(options));
    command.set("schema", Json.of(info.schema()));
    return new SupportsTruncate() {
      /** The mode overwrite replaces fields, and removes no other. */
      @Override
      public WriteBuilder truncate() {
        command.put("replace", true);
        return this;
      }

      @Override
      public Write build() {
        return new Commit(gateways, command, info.schema());
      }
    };
  }
}
