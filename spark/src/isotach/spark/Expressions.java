package isotach.spark;

import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.lang.reflect.Method;
import java.util.Arrays;
import java.util.Locale;
import org.apache.spark.sql.connector.expressions.Cast;
import org.apache.spark.sql.connector.expressions.Expression;
import org.apache.spark.sql.connector.expressions.GeneralScalarExpression;
import org.apache.spark.sql.connector.expressions.Literal;
import org.apache.spark.sql.connector.expressions.NamedReference;
import org.apache.spark.sql.connector.expressions.SortDirection;
import org.apache.spark.sql.connector.expressions.SortOrder;
import org.apache.spark.sql.connector.expressions.aggregate.Avg;
import org.apache.spark.sql.connector.expressions.aggregate.Count;
import org.apache.spark.sql.connector.expressions.aggregate.CountStar;
import org.apache.spark.sql.connector.expressions.aggregate.GeneralAggregateFunc;
import org.apache.spark.sql.connector.expressions.aggregate.Max;
import org.apache.spark.sql.connector.expressions.aggregate.Min;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.NumericType;

/** Writes Spark's expressions as JSON. What it cannot write becomes an empty object, which no gateway takes. */
final class Expressions {
  private Expressions() {}

  /** Names a column, whatever letters its name has. */
  static NamedReference column(String name) {
    return org.apache.spark.sql.connector.expressions.Expressions.column("`" + name.replace("`", "``") + "`");
  }

  static ArrayNode list(Expression... expressions) {
    ArrayNode list = Json.MAPPER.createArrayNode();
    Arrays.stream(expressions).forEach(expression -> list.add(of(expression)));
    return list;
  }

  private static ObjectNode of(Expression e) {
    if (e instanceof NamedReference) {
      return Json.object().put("column", String.join(".", ((NamedReference) e).fieldNames()));
    } else if (e instanceof Literal) {
      return literal((Literal<?>) e);
    } else if (e instanceof Cast) {
      return call("CAST " + ((Cast) e).dataType().typeName(), e.children());
    } else if (e instanceof GeneralScalarExpression) {
      return call(((GeneralScalarExpression) e).name(), e.children());
    } else if (e instanceof CountStar) {
      return call("COUNT");
    } else if (e instanceof Min || e instanceof Max || e instanceof Avg && !((Avg) e).isDistinct() || e instanceof Count && !((Count) e).isDistinct()) {
      return call(e.getClass().getSimpleName().toUpperCase(Locale.ROOT), e.children());
    } else if (e instanceof GeneralAggregateFunc && !((GeneralAggregateFunc) e).isDistinct()) {
      return aggregate((GeneralAggregateFunc) e);
    }
    return Json.object();
  }

  private static ObjectNode literal(Literal<?> literal) {
    Object value = literal.value();
    if (value == null) {
      return call("NULL");
    } else if (literal.dataType().equals(DataTypes.TimestampType)) {
      return Json.object().put("number", (Long) value / 1e6);
    }
    // Spark has its own order for NaN, and a double does not hold every long.
    boolean isNumber = literal.dataType() instanceof NumericType && value instanceof Number && Math.abs(((Number) value).doubleValue()) < 1L << 53;
    return isNumber ? Json.object().put("number", ((Number) value).doubleValue()) : Json.object();
  }

  private static ObjectNode call(String function, Expression... arguments) {
    ObjectNode call = Json.object().put("function", function);
    ArrayNode flat = call.putArray("arguments");
    boolean isChain = function.equals("AND") || function.equals("OR"); // a long one would nest too deeply for Jackson
    list(arguments).forEach(argument -> {
      if (isChain && argument.path("function").asText().equals(function)) {
        flat.addAll((ArrayNode) argument.get("arguments"));
      } else {
        flat.add(argument);
      }
    });
    return call;
  }

  /** What a percentile is of becomes its last argument. */
  private static ObjectNode aggregate(GeneralAggregateFunc function) {
    ObjectNode call = call(function.name(), function.children());
    for (SortOrder order : orderingOf(function)) {
      ((ArrayNode) call.get("arguments")).add(order.direction() == SortDirection.ASCENDING ? of(order.expression()) : Json.object());
    }
    return call;
  }

  private static SortOrder[] orderingOf(GeneralAggregateFunc function) {
    try {
      Method sinceSpark4 = GeneralAggregateFunc.class.getMethod("orderingWithinGroups");
      return (SortOrder[]) sinceSpark4.invoke(function);
    } catch (ReflectiveOperationException e) {
      return new SortOrder[0];
    }
  }
}
