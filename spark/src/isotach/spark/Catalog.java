package isotach.spark;

import com.fasterxml.jackson.databind.JsonNode;
import java.lang.ref.WeakReference;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.spark.sql.catalyst.analysis.AnalysisContext;
import org.apache.spark.sql.catalyst.analysis.NoSuchNamespaceException;
import org.apache.spark.sql.catalyst.analysis.NoSuchTableException;
import org.apache.spark.sql.connector.catalog.Identifier;
import org.apache.spark.sql.connector.catalog.NamespaceChange;
import org.apache.spark.sql.connector.catalog.SupportsNamespaces;
import org.apache.spark.sql.connector.catalog.Table;
import org.apache.spark.sql.connector.catalog.TableCatalog;
import org.apache.spark.sql.connector.catalog.TableChange;
import org.apache.spark.sql.connector.expressions.Transform;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.util.CaseInsensitiveStringMap;

/** A store as a read-only catalog: each dataset is a namespace with the tables of Isotach's own SQL. */
public final class Catalog implements TableCatalog, SupportsNamespaces {
  private final ThreadLocal<Statement> statements = ThreadLocal.withInitial(() -> new Statement(null));
  private String name;
  private Gateways gateways;

  /** The tables that one statement has seen, so that all of a dataset's are of one snapshot. */
  private static final class Statement {
    final WeakReference<Object> identity;
    final Map<String, JsonNode> tables = new HashMap<>();

    Statement(Object identity) {
      this.identity = new WeakReference<>(identity);
    }
  }

  @Override
  public void initialize(String name, CaseInsensitiveStringMap given) {
    Map<String, String> options = Source.lowerCased(given);
    this.name = name;
    gateways = new Gateways(options);
    for (String option : options.keySet()) {
      throw Refusal.invalid(option, "a catalog has no such option; there are url, token, tls_root_certs and timeout");
    }
  }

  @Override
  public String name() {
    return name;
  }

  /** Returns null if there is no such dataset. */
  private JsonNode tablesOf(String[] namespace, String version) {
    try {
      boolean isDataset = namespace.length == 1 && !namespace[0].isEmpty();
      return isDataset ? gateways.ask("tables", Json.object().put("dataset", namespace[0]).put("snapshot", version)) : null;
    } catch (Refusal e) {
      if (version == null && e.kind.equals("not_found")) {
        return null;
      }
      throw e;
    }
  }

  @Override
  public Table loadTable(Identifier table) throws NoSuchTableException {
    // Spark tells a catalog nothing of statements, but its analyzer has one cache of relations for each.
    Object identity = AnalysisContext.get().relationCache();
    if (statements.get().identity.get() != identity) {
      statements.set(new Statement(identity));
    }
    return find(table, statements.get().tables.computeIfAbsent(Arrays.toString(table.namespace()), key -> tablesOf(table.namespace(), null)));
  }

  @Override
  public Table loadTable(Identifier table, String version) throws NoSuchTableException {
    return find(table, tablesOf(table.namespace(), version));
  }

  @Override
  public boolean tableExists(Identifier table) {
    try {
      return loadTable(table, (String) null) != null;
    } catch (NoSuchTableException e) {
      return false;
    }
  }

  private Table find(Identifier wanted, JsonNode tables) throws NoSuchTableException {
    for (JsonNode table : tables == null ? Json.object() : tables) {
      if (table.get("name").asText().equalsIgnoreCase(wanted.name())) {
        return new ReadableTable(gateways, table);
      }
    }
    throw new NoSuchTableException(wanted);
  }

  @Override
  public Identifier[] listTables(String[] namespace) throws NoSuchNamespaceException {
    JsonNode tables = namespace.length == 0 ? Json.object() : tablesOf(namespace, null);
    if (tables == null) {
      throw new NoSuchNamespaceException(namespace);
    }
    List<Identifier> names = new ArrayList<>();
    tables.forEach(table -> names.add(Identifier.of(namespace, table.get("name").asText())));
    return names.toArray(new Identifier[0]);
  }

  @Override
  public String[][] listNamespaces() {
    return Arrays.stream(Json.texts(gateways.ask("tables", Json.object()))).map(dataset -> new String[] {dataset}).toArray(String[][]::new);
  }

  @Override
  public String[][] listNamespaces(String[] namespace) throws NoSuchNamespaceException {
    listTables(namespace);
    return namespace.length == 0 ? listNamespaces() : new String[0][];
  }

  @Override
  public Map<String, String> loadNamespaceMetadata(String[] namespace) throws NoSuchNamespaceException {
    listTables(namespace);
    return Collections.emptyMap();
  }

  private static UnsupportedOperationException readOnly() {
    return new UnsupportedOperationException("Isotach's catalog only reads: write a DataFrame with format(\"isotach\")");
  }

  @Override
  @SuppressWarnings("deprecation") // it is the one that Spark 3.5 demands
  public Table createTable(Identifier table, StructType schema, Transform[] partitions, Map<String, String> properties) {
    throw readOnly();
  }

  @Override
  public Table alterTable(Identifier table, TableChange... changes) {
    throw readOnly();
  }

  @Override
  public boolean dropTable(Identifier table) {
    throw readOnly();
  }

  @Override
  public void renameTable(Identifier from, Identifier to) {
    throw readOnly();
  }

  @Override
  public void createNamespace(String[] namespace, Map<String, String> metadata) {
    throw readOnly();
  }

  @Override
  public void alterNamespace(String[] namespace, NamespaceChange... changes) {
    throw readOnly();
  }

  @Override
  public boolean dropNamespace(String[] namespace, boolean cascade) {
    throw readOnly();
  }
}
