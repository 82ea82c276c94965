package isotach.spark;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.apache.spark.sql.connector.expressions.aggregate.Aggregation;
import org.apache.spark.sql.connector.expressions.filter.Predicate;
import org.apache.spark.sql.connector.read.Scan;
import org.apache.spark.sql.connector.read.SupportsPushDownAggregates;
import org.apache.spark.sql.connector.read.SupportsPushDownLimit;
import org.apache.spark.sql.connector.read.SupportsPushDownRequiredColumns;
import org.apache.spark.sql.connector.read.SupportsPushDownV2Filters;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;

/** Passes each piece of work that Spark offers on to the gateway, which decides what it takes. */
final class OfferBuilder implements SupportsPushDownV2Filters, SupportsPushDownAggregates, SupportsPushDownLimit, SupportsPushDownRequiredColumns {
  private final ReadableTable table;
  private final List<Predicate> pushed = new ArrayList<>();
  private ObjectNode offer = Json.object();
  private StructType columns;
  private String aggregated = "";
  /** The last question and its answer. Spark often asks the same twice. */
  private JsonNode asked;
  private JsonNode answer;

  OfferBuilder(ReadableTable table) {
    this.table = table;
    offer.putArray("filters");
    pruneColumns(table.schema());
  }

  private JsonNode plan(ObjectNode question) {
    if (!question.equals(asked)) {
      answer = table.plan(question);
      asked = question.deepCopy();
    }
    return answer;
  }

  @Override
  public Predicate[] pushPredicates(Predicate[] predicates) {
    if (predicates.length == 0) {
      return predicates;
    }
    int before = offer.get("filters").size();
    offer.withArray("filters").addAll(Expressions.list(predicates));
    JsonNode exact = plan(offer).get("exact");
    List<Predicate> left = new ArrayList<>();
    for (int i = 0; i < predicates.length; i++) {
      (exact.get(before + i).asBoolean() ? pushed : left).add(predicates[i]);
    }
    return left.toArray(new Predicate[0]);
  }

  @Override
  public Predicate[] pushedPredicates() {
    return pushed.toArray(new Predicate[0]);
  }

  private ObjectNode with(Aggregation aggregation) {
    ObjectNode question = offer.deepCopy();
    ObjectNode parts = question.putObject("aggregation");
    parts.set("keys", Expressions.list(aggregation.groupByExpressions()));
    parts.set("aggregates", Expressions.list(aggregation.aggregateExpressions()));
    return question;
  }

  @Override
  public boolean supportCompletePushDown(Aggregation aggregation) {
    return plan(with(aggregation)).get("aggregated").asText().equals("complete");
  }

  @Override
  public boolean pushAggregation(Aggregation aggregation) {
    if (plan(with(aggregation)).get("aggregated").asText().isEmpty()) {
      return false;
    }
    offer = with(aggregation);
    columns = Json.schemaOf(answer);
    aggregated = ", PushedAggregates: " + Arrays.toString(aggregation.aggregateExpressions())
        + ", PushedGroupBy: " + Arrays.toString(aggregation.groupByExpressions());
    return true;
  }

  @Override
  public boolean pushLimit(int limit) {
    offer.put("limit", limit);
    return true;
  }

  @Override
  public void pruneColumns(StructType required) {
    if (aggregated.isEmpty()) {
      columns = new StructType(Arrays.stream(required.fieldNames()).map(table.schema()::apply).toArray(StructField[]::new));
      Arrays.stream(columns.fieldNames()).forEach(offer.putArray("columns")::add);
    }
  }

  @Override
  public Scan build() {
    String limit = offer.has("limit") ? ", PushedLimit: " + offer.get("limit") : "";
    return new TableScan(table, offer.deepCopy(), plan(offer), columns, "Isotach, PushedFilters: " + pushed + aggregated + limit);
  }
}
